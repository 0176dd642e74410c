echo desired-system
