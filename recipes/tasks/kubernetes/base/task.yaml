timeout: 30m
