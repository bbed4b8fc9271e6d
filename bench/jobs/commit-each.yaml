# Every record is a commit in the repository.
name: commit-each
params:
  input: path
  output: path
steps:
  - name: copy
    read:
      csv:
        path: ${input}
    write:
      csv:
        path: ${output}
    commit:
      rows: 1
