name: parquet-to-csv
params:
  input: path
  output: path
steps:
  - name: convert
    read:
      parquet:
        path: ${input}
    transform:
      - filter: status <> 'CANCELLED'
      - set:
          gross: amount * 1.20
          account_key: currency || account
    write:
      csv:
        path: ${output}
