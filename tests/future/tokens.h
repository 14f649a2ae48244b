// Values that count how often they are destroyed.
#ifndef TESTS_FUTURE_TOKENS_H
#define TESTS_FUTURE_TOKENS_H

#include "support/test.h"

/// Tokens that have been made and not destroyed.
extern atomic_int tokens_alive;

int *token_new(int number);
void token_free(void *token);

bh_value token_value(int number);

/// A future on the rig's loop that has succeeded with a token.
bh_future *ready(int number);

/// A step that adds its user's token to its input's.
bh_value add_token(bh_value *value, void *token);

/// Waits for a future that must succeed with a token, and returns the token's number.
int number_of(bh_future *future);

/// Waits for a future, and returns its outcome without the value.
bh_outcome outcome_of(bh_future *future);

#endif
