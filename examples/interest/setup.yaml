# Creates the accounts that interest.yaml works on.
name: interest-setup
params:
  db: text
  input: {type: path, default: accounts.csv}
steps:
  - name: accounts
    read:
      csv:
        path: ${input}
        columns: {id: bigint, holder: text, balance: "decimal(12,2)", rate: "decimal(5,4)"}
    write:
      sql: {url: "${db}", table: account, key: id, create: true}
