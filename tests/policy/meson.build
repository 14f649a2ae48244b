test(
  'policy',
  executable(
    'test-policy',
    files('breaker.c', 'health.c', 'retry.c', 'shedding.c'),
    dependencies: test_support_dep,
  ),
  suite: 'policy',
  kwargs: test_options,
)
