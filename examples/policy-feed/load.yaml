# Stages a mainframe feed, checks it against its trailer, merges it and archives it.
#   sprag run make-feed.yaml feed=feed.dat
#   sprag run load.yaml feed=feed.dat db=sqlite:insurance.db archive=done rejects=rejects.jsonl
name: policy-feed
params:
  feed: path
  db: text
  archive: path
  rejects: path
steps:
  - name: prepare
    task:
      sql:
        url: ${db}
        statements:
          - CREATE TABLE IF NOT EXISTS policy (id int, holder text, line_of_business text, premium decimal(9,2), feed int)
          - CREATE TABLE IF NOT EXISTS claim (id int, policy_id int, amount decimal(9,2), feed int)
          - CREATE TABLE IF NOT EXISTS policy_stage (id int, holder text, line_of_business text, premium decimal(9,2), feed int)
          - CREATE TABLE IF NOT EXISTS claim_stage (id int, policy_id int, amount decimal(9,2), feed int)
          - DELETE FROM policy_stage
          - DELETE FROM claim_stage

  - name: stage
    read:
      flat_file:
        path: ${feed}
        encoding: cp037
        framing: rdw
        layout:
          records:
            by: kind
            header: {when: H, layout: {copybook: header.cpy}}
            details:
              policy: {when: P, layout: {copybook: policy.cpy}}
              claim: {when: C, layout: {copybook: claim.cpy}}
            trailer: {when: T, layout: {copybook: trailer.cpy}}
    transform:
      # Before the lookup, as the trailer also counts the records that it rejects.
      - totals: {count: count(*), amount: sum(abs(amount))}
      - lookup:
          when: record_type = 'policy'
          from: {csv: {path: products.csv}}
          on: product = code
    write:
      - when: record_type = 'policy'
        select: [policy_id AS id, holder, line_of_business, amount AS premium, header_feed_number AS feed]
        sql: {url: "${db}", table: policy_stage}
      - when: record_type = 'claim'
        select: [claim_id AS id, policy_id, amount, header_feed_number AS feed]
        sql: {url: "${db}", table: claim_stage}
    expect:
      - totals.count = trailer.record_count
      - totals.amount = trailer.hash_total
    commit: {rows: 1000}
    rejects: {path: "${rejects}", limit: 25%}

  - name: merge
    task:
      sql:
        url: ${db}
        statements:
          - INSERT INTO policy SELECT * FROM policy_stage
          - INSERT INTO claim SELECT * FROM claim_stage

  - name: archive
    task:
      move: {from: "${feed}", into: "${archive}"}
