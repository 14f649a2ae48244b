test(
  'base',
  executable(
    'test-base',
    files('agenda.c', 'histogram.c', 'log.c', 'text.c'),
    dependencies: test_support_dep,
  ),
  suite: 'base',
  kwargs: test_options,
)
