name: jsonl-to-mongodb
params:
  input: path
  db: text
steps:
  - name: load
    read:
      jsonl:
        path: ${input}
    write:
      mongodb:
        url: ${db}
        collection: tx
