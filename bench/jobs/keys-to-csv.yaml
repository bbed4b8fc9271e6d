name: keys-to-csv
params:
  db: text
  output: path
steps:
  - name: export
    read:
      driving_query:
        url: ${db}
        keys: SELECT id FROM tx
        details: SELECT * FROM tx WHERE id = :id
    write:
      csv:
        path: ${output}
