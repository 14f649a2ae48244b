core_sources += files('breaker.c', 'window.c')
