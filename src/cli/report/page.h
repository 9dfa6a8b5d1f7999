/* Writes the report's page on stdout. Its data are rows of JSON in sections, each of limited size,
 * so that no log can make the page too large. */
#ifndef CUSCRIBE_REPORT_PAGE_H
#define CUSCRIBE_REPORT_PAGE_H

#include "cli/render/json.h"

/* In bytes. With the page's own text they add up to less than 20 MB. */
enum {
    ROOM_ABOUT = 200000,
    ROOM_LOGS = 1200000,
    ROOM_STATES = 1500000,
    ROOM_FINDINGS = 800000,
    ROOM_MARKS = 1000000,
    ROOM_LAUNCHES = 2000000,
    ROOM_MAPS = 1500000,
    ROOM_ARRAYS = 100000,
    ROOM_TILES = 3500000,
    ROOM_LINES = 7000000,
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

void page_section(struct page *page, const char *name, size_t room);

/* Adds the line of JSON that has been printed since the last call. False if there is no room. */
bool page_add_row(struct page *page);

/* Moves what has been printed into `text`, so that a verb's own words can go into a row. */
void page_take_text(struct page *page, struct buffer *text);

/* No less than the size of this text of a log as a string in a row. */
size_t page_text_size(struct span text);

#endif
