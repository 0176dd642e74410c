# A destroy and an apply may follow each other within the default second.
history.workflowIdReuseMinimalInterval:
  - value: 0s
# At the default of 20, each step of a workflow waits up to 50 ms for its turn.
history.transferProcessorMaxPollRPS:
  - value: 500
