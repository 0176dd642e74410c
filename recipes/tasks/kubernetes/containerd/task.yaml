depends_on: [base]
timeout: 30m
