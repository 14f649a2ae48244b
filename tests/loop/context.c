#include "support/test.h"

static const char user_key, tenant_key;

static void count(void *counter) {
    ++*(int *)counter;
}

TEST(the_empty_context_has_nothing) {
    ck_assert_ptr_null(bh_context_current());
    ck_assert_uint_eq(bh_context_deadline_ns(NULL), BH_NEVER);
    ck_assert_ptr_null(bh_context_trace(NULL));
    ck_assert_ptr_null(bh_context_get(NULL, &user_key));
    bh_context_cancel(NULL);
    ck_assert(!bh_context_cancelled(NULL));
    bh_context *plain = bh_context_new(&(bh_context_options){0});
    ck_assert_uint_eq(bh_context_deadline_ns(plain), BH_NEVER);
    ck_assert_ptr_null(bh_context_trace(plain));
    bh_context_release(plain);
}

TEST(a_derived_context_adds_a_value_and_shares_the_rest) {
    bh_context *root = bh_context_new(&(bh_context_options){.deadline_ns = 77, .trace.id = {9}});
    bh_context *child = bh_context_with(root, &user_key, bh_value_of("ann", NULL));
    bh_context *grandchild = bh_context_with(child, &user_key, bh_value_of("bob", NULL));
    ck_assert_ptr_null(bh_context_get(root, &user_key));
    ck_assert_str_eq(bh_context_get(child, &user_key), "ann");
    ck_assert_str_eq(bh_context_get(grandchild, &user_key), "bob");
    ck_assert_ptr_null(bh_context_get(grandchild, &tenant_key));
    ck_assert_uint_eq(bh_context_deadline_ns(grandchild), 77);
    ck_assert_uint_eq(bh_context_trace(grandchild)->id[0], 9);
    ck_assert(!bh_context_cancelled(grandchild));
    bh_context_cancel(child);
    ck_assert(bh_context_cancelled(root) && bh_context_cancelled(grandchild));
    bh_context_release(root);
    bh_context_release(child);
    bh_context_release(grandchild);
}

TEST(a_value_is_destroyed_with_the_last_reference) {
    int destroyed = 0;
    bh_context *parent = bh_context_with(NULL, &user_key, bh_value_of(&destroyed, count));
    bh_context *child = bh_context_with(parent, &tenant_key, bh_value_of(&destroyed, count));
    bh_context_release(parent);
    bh_context_release(bh_context_retain(child));
    ck_assert_int_eq(destroyed, 0);
    bh_context_release(child);
    ck_assert_int_eq(destroyed, 2);
}

TEST(a_value_is_destroyed_if_its_context_cannot_be_made) {
    int destroyed = 0;
    allocation_fail_after(0);
    bh_context *context = bh_context_with(NULL, &user_key, bh_value_of(&destroyed, count));
    ck_assert(allocation_failed());
    ck_assert_ptr_null(context);
    ck_assert_int_eq(destroyed, 1);
}

static void note_user(void *seen) {
    *(void **)seen = bh_context_get(bh_context_current(), &user_key);
}

TEST(a_timer_runs_in_the_context_of_its_start_and_a_post_in_none) {
    int destroyed = 0;
    void *in_timer = NULL, *in_post = &in_post;
    bh_timer *timer = bh_timer_new(rig_open_loop(), note_user, &in_timer);
    bh_context_swap(bh_context_with(NULL, &user_key, bh_value_of(&destroyed, count)));
    bh_timer_start(timer, 0);
    bh_loop_post(rig.loop, note_user, &in_post);
    bh_context *runner = bh_context_with(NULL, &user_key, bh_value_of("runner", NULL));
    bh_context_release(bh_context_swap(runner));
    bh_loop_run(rig.loop);
    ck_assert_ptr_eq(in_timer, &destroyed);
    ck_assert_ptr_null(in_post);
    ck_assert_int_eq(destroyed, 1);
    ck_assert_ptr_eq(bh_context_swap(NULL), runner);
    bh_context_release(runner);
}
