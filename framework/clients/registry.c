// The clients that this build has.
#include "clients/redis.h"
#include "clients/sql.h"

#include <bulkhead/http.h>

const bh_scheme *const bh_client_schemes[] = {
    &bh_http_scheme,
    &bh_https_scheme,
#ifdef BH_WITH_REDIS
    &bh_redis_scheme,
#endif
#ifdef BH_WITH_SQLITE
    &bh_sqlite_scheme,
#endif
#ifdef BH_WITH_POSTGRESQL
    &bh_postgresql_scheme,
    &bh_postgres_scheme,
#endif
    NULL,
};

const bh_sql_driver *const bh_sql_drivers[] = {
#ifdef BH_WITH_SQLITE
    &bh_sqlite_driver,
#endif
#ifdef BH_WITH_POSTGRESQL
    &bh_postgresql_driver,
#endif
    NULL,
};
