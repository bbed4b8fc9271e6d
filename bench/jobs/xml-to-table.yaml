name: from-yaml
params: {input: path, db: text, rows: int}
steps:
  - name: load
    read:
      csv:
        path: ${input}
    write:
      sql:
        url: ${db}
        table: tx
    commit:
      rows: ${rows}
