// A statement on its way to a store, and its result. The drivers fill in the result.
#ifndef BH_CLIENTS_SQL_H
#define BH_CLIENTS_SQL_H

#include "base/buffer.h"

#include <bulkhead/clients.h>

typedef struct {
    bh_rows rows; ///< First, because it is the future's value.
    const char *sql;
    bool may_write;
    size_t parameter_count;
    /// The result while it grows: the columns' names as cells and then each row's, and their bytes.
    bh_buffer cells, bytes;
    const char **names;
    char error[256];
    bh_cell parameters[]; ///< Their bytes have a terminator.
} bh_statement;

/// Appends the next name or value, copying its bytes.
void bh_statement_add(bh_statement *statement, bh_cell cell);

/// Frees whatever result it holds, so that it can run again.
void bh_statement_forget_result(bh_statement *statement);

/// Records why it failed, and returns `code`.
int bh_statement_fail(bh_statement *statement, int code, const char *message);

/// What `bh_sql_borrow` returns, given what the borrower did and whether it left nothing open.
int bh_sql_judge_loan(int code, bool finished, bh_error *error);

typedef struct {
    const bh_scheme *scheme;
    const bh_scheme *alias; ///< May be NULL.
    /// Sets `rows.columns` and `rows.changed`, and adds the cells. Nonzero on failure.
    int (*run)(bh_job *job, bh_statement *statement);
    bool (*set_up)(bh_pool *pool, const char *script, bh_error *error);
    int (*lend)(bh_job *job, const bh_sql_borrower *borrower, bh_error *error);
} bh_sql_driver;

/// Those in this build, ending in NULL.
extern const bh_sql_driver *const bh_sql_drivers[];

extern const bh_scheme bh_sqlite_scheme;
extern const bh_sql_driver bh_sqlite_driver;
extern const bh_scheme bh_postgresql_scheme, bh_postgres_scheme;
extern const bh_sql_driver bh_postgresql_driver;

#endif
