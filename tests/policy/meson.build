test(
  'policy',
  executable(
    'test-policy',
    files('health.c', 'shedding.c'),
    dependencies: test_support_dep,
  ),
  suite: 'policy',
  kwargs: test_options,
)
