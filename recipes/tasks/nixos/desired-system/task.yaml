disruptive: true
timeout: 2h
