name: mongodb-to-jsonl
params:
  db: text
  output: path
steps:
  - name: export
    read:
      mongodb:
        url: ${db}
        collection: tx
    write:
      jsonl:
        path: ${output}
