http_sources = files(
  'call.c',
  'client.c',
  'connection.c',
  'listener.c',
  'message.c',
  'origin.c',
  'parser.c',
  'problem.c',
  'propagation.c',
  'server.c',
  'session.c',
  'wire.c',
)

http_library = both_libraries(
  'bulkhead-http',
  http_sources,
  link_with: core_library,
  dependencies: [threads, jansson, llhttp],
  kwargs: library_options,
)
pkgconfig.generate(
  http_library,
  description: 'An HTTP/1.1 server and client for Bulkhead',
  requires: [core_library, jansson],
)
