name: cassandra-to-csv
params:
  db: text
  table: text
  output: path
steps:
  - name: unload
    read:
      cassandra:
        url: ${db}
        table: ${table}
    write:
      csv:
        path: ${output}
