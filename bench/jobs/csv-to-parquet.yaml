name: csv-to-parquet
params:
  input: path
  output: path
steps:
  - name: convert
    read:
      csv:
        path: ${input}
        columns:
          id: bigint
          account: text
          name: text
          amount: decimal(12,2)
          currency: text
          booked_at: timestamp
          status: text
          memo: text
    transform:
      - filter: status <> 'CANCELLED'
      - set:
          gross: amount * 1.20
          account_key: currency || account
    write:
      parquet:
        path: ${output}
