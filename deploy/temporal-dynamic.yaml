# By default a workflow ID cannot be reused for one second, but an apply may follow a destroy sooner than that.
history.workflowIdReuseMinimalInterval:
  - value: 0s
# At the default of 20, each step of a workflow waits up to 50 ms to be dispatched.
history.transferProcessorMaxPollRPS:
  - value: 500
