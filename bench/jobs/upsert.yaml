name: upsert
params:
  input: path
  db: text
steps:
  - name: load
    read:
      csv:
        path: ${input}
    write:
      sql:
        url: ${db}
        table: tx
        mode: upsert
