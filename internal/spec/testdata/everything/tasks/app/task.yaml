{max_retries: 1, params: {size: 2}}
