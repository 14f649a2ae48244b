test(
  'service',
  executable('test-service', files('router.c'), dependencies: [test_support_dep, service_dep]),
  suite: 'service',
  kwargs: test_options,
)
