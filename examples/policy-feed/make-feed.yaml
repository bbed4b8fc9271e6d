# Writes the EBCDIC feed that load.yaml reads, as a mainframe would send it.
name: make-policy-feed
repeatable: true
params:
  input: {type: path, default: sample.csv}
  feed: path
steps:
  - name: encode
    read:
      csv:
        path: ${input}
        columns: {record_type: text, policy_id: int, holder: text, product: text, claim_id: int, amount: "decimal(9,2)"}
    write:
      totals: {count: count(*), amount: sum(abs(amount))}
      flat_file:
        path: ${feed}
        encoding: cp037
        framing: rdw
        layout:
          records:
            by: kind
            header: {when: H, layout: {copybook: header.cpy}, fields: {feed_number: {value: 17}}}
            details:
              policy: {when: P, layout: {copybook: policy.cpy}}
              claim: {when: C, layout: {copybook: claim.cpy}}
            trailer:
              when: T
              layout: {copybook: trailer.cpy}
              fields: {record_count: {from: totals.count}, hash_total: {from: totals.amount}}
