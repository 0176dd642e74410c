{retry_delay: 5s, params: {size: 1}}
