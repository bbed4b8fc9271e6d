name: small-commits
params:
  input: path
  db: text
  every: int
steps:
  - name: load
    read:
      csv:
        path: ${input}
    commit:
      rows: ${every}
    write:
      sql:
        url: ${db}
        table: tx
