name: from-yaml
params: {input: path, output: path, rows: int}
steps:
  - name: convert
    read:
      csv:
        path: ${input}
        columns:
          id: bigint
          account: text
          name: text
          amount: numeric
          currency: text
          booked_at: text
          status: text
          memo: text
    write:
      json:
        path: ${output}
    commit:
      rows: ${rows}
