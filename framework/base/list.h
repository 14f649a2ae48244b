// A circular intrusive list. The head is a link too. A link that is on no list points nowhere.
#ifndef BH_BASE_LIST_H
#define BH_BASE_LIST_H

#include "base/util.h"

typedef struct bh_link {
    struct bh_link *next, *prev;
} bh_link;

/// Visits each link. The body may remove the current one.
#define BH_LIST_EACH(link, head)                                                         \
    for (bh_link * (link) = (head)->next, *link##_next = (link)->next; (link) != (head); \
         (link) = link##_next, link##_next = (link)->next)

static inline void bh_list_init(bh_link *head) {
    head->next = head->prev = head;
}

static inline bool bh_list_empty(const bh_link *head) {
    return head->next == head;
}

static inline bool bh_linked(const bh_link *link) {
    return link->next != NULL;
}

/// Inserts `link` before `position`, which for a head is the end of the list.
static inline void bh_list_append(bh_link *position, bh_link *link) {
    link->next = position;
    link->prev = position->prev;
    position->prev->next = link;
    position->prev = link;
}

/// Does nothing to a link that is on no list.
static inline void bh_list_remove(bh_link *link) {
    if (!bh_linked(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->next = NULL;
}

/// Removes and returns the first link, or NULL.
static inline bh_link *bh_list_pop(bh_link *head) {
    bh_link *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    first->next->prev = head;
    first->next = NULL;
    return first;
}

/// Moves all of `from` to the end of `to`.
static inline void bh_list_splice(bh_link *to, bh_link *from) {
    if (bh_list_empty(from))
        return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    bh_list_init(from);
}

#endif
