# A destroy and an apply may follow each other within the default second.
history.workflowIdReuseMinimalInterval:
  - value: 0s
