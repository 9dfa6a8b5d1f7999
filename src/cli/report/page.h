/* Writes the report's HTML page. Its data are rows of JSON in sections, and each section has a
 * budget, so that no log can make the page too large. */
#ifndef CUSCRIBE_REPORT_PAGE_H
#define CUSCRIBE_REPORT_PAGE_H

#include "cli/render/json.h"

/* The sections' budgets, in bytes. With the page's own HTML, CSS and JavaScript they add up to less
 * than 20 MB. */
enum {
    BUDGET_ABOUT = 200000,
    BUDGET_RANKS = 200000,
    BUDGET_LOGS = 1200000,
    BUDGET_STATES = 1500000,
    BUDGET_FINDINGS = 800000,
    BUDGET_NOTICES = 1000000,
    BUDGET_LAUNCHES = 2000000,
    BUDGET_MAPS = 1500000,
    BUDGET_ARRAYS = 100000,
    BUDGET_FRAMES = 3500000,
    BUDGET_LINES = 7000000,
};

/* A row is printed to `draft`, usually through `json`, and reaches `out` only if it fits. */
struct page {
    FILE *draft;
    struct json json;
    size_t room; /* Bytes that are left of the current section's budget. */

    FILE *out;
    const char *rest; /* The part of the HTML template that is not yet copied to `out`. */
    char nonce[33];
    struct buffer row; /* What `draft` has received since the last row was taken. */
    bool row_overflows;
};

/* page_begin() writes the HTML before the data, and page_end() the HTML after. `page` must not move
 * in between. */
void page_begin(struct page *page, FILE *out);
void page_end(struct page *page);

void page_section(struct page *page, const char *name, size_t budget);

/* Moves the line of JSON in `draft` to the page. Returns false, and drops that line, if it does not
 * fit the budget. */
bool page_add_row(struct page *page);

/* Moves the text in `draft` to `text`, so that what a verb prints can become a string in a row. */
void page_take_text(struct page *page, struct buffer *text);

/* An upper bound on the bytes that `text`, from a log, takes as a JSON string in a row. */
size_t page_text_size(struct span text);

/* A quick test: true only if no part of `text` needs an escape in a row. */
bool page_text_is_plain(struct span text);

#endif
