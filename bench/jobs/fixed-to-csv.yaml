name: fixed-to-csv
params:
  input: path
  output: path
steps:
  - name: convert
    read:
      flat_file:
        path: ${input}
        layout:
          fixed:
            id: {width: 10, type: bigint}
            account: {width: 14}
            name: {width: 20}
            amount: {width: 10, type: "decimal(12,2)"}
            currency: {width: 3}
            booked_at: {width: 19, type: timestamp}
            status: {width: 9}
            memo: {width: 40}
    write:
      csv:
        path: ${output}
