name: payments
repeatable: true
params:
  output: {type: path, default: "-"}
steps:
  - name: convert
    read:
      csv:
        path: payments.csv
        columns:
          id: bigint
          payee: text
          amount: decimal(12,2)
          due: {type: date, format: "%d.%m.%Y"}
          status: text
    transform:
      - filter: status <> 'CANCELLED'
      - set:
          gross: round(amount * 1.20, 2)
    write:
      jsonl:
        path: ${output}
