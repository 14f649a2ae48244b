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
