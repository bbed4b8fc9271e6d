name: csv-to-cassandra
params:
  input: path
  db: text
  table: text
steps:
  - name: load
    read:
      csv:
        path: ${input}
    write:
      cassandra:
        url: ${db}
        table: ${table}
        zone: UTC
