#include "page.h"

#include <errno.h>
#include <sys/random.h>

#include "base/lanes.h"
#include "cli/render/output.h"

/* The files in web/, as strings; assets.S defines them. */
extern const char report_html[], report_css[], report_js[];

/* Rows go into a script element, where `</script>` or `<!--` in a log's text would end or change
 * the data. So every `<` is written as this JSON escape. */
#define ESCAPED_BRACKET "\\u003c"

enum { ROW_LIMIT = 2000000, TEXT_LIMIT = 32 << 10 };

static ssize_t append_to_row(void *cookie, const char *bytes, size_t size)
{
    struct page *page = cookie;
    page->row_overflows |= page->row.size + size > ROW_LIMIT;
    if (!page->row_overflows)
        buffer_append(&page->row, bytes, size);
    return (ssize_t)size;
}

/* Returns and clears what `draft` has received; the span is valid until more is printed.
 * `*is_whole` is false if text past ROW_LIMIT was dropped. */
static struct span take_row(struct page *page, bool *is_whole)
{
    fflush(page->draft);
    struct span row = need_span(&page->row);
    *is_whole = !page->row_overflows;
    page->row_overflows = false;
    buffer_clear(&page->row);
    return row;
}

/* Copies the HTML template up to {{data}} or its end, filling in {{style}}, {{script}} and
 * {{nonce}}. */
static void copy_html(struct page *page)
{
    for (const char *placeholder; (placeholder = strstr(page->rest, "{{"));) {
        fwrite(page->rest, 1, (size_t)(placeholder - page->rest), page->out);
        page->rest = strstr(placeholder, "}}") + 2;
        struct span name = {placeholder, (size_t)(page->rest - placeholder)};
        if (span_is(name, "{{data}}"))
            return;
        fputs(span_is(name, "{{style}}")    ? report_css
              : span_is(name, "{{script}}") ? report_js
                                            : page->nonce,
              page->out);
    }
    fputs(page->rest, page->out);
}

/* The page's Content-Security-Policy runs only the script that has this random nonce, so no text
 * from a log can run as a script. */
static void make_nonce(struct page *page)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        output_fail("cannot get random bytes: %s", strerror(errno));
    snprintf(page->nonce, sizeof page->nonce, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
}

void page_begin(struct page *page, FILE *out)
{
    FILE *rows = fopencookie(page, "w", (cookie_io_functions_t){.write = append_to_row});
    if (!rows)
        output_fail("out of memory");
    *page = (struct page){.out = out, .draft = rows, .json.out = rows, .rest = report_html};
    make_nonce(page);
    copy_html(page);
}

void page_end(struct page *page)
{
    fclose(page->draft);
    buffer_free(&page->row);
    copy_html(page);
}

void page_section(struct page *page, const char *name, size_t budget)
{
    fprintf(page->out, "\"%s\"\n", name);
    output_flush(page->out);
    page->room = budget;
}

bool page_add_row(struct page *page)
{
    bool is_whole;
    struct span row = take_row(page, &is_whole);
    const char *bracket = memchr(row.data, '<', row.size);
    size_t size = row.size, plain = bracket ? (size_t)(bracket - row.data) : row.size;
    for (size_t i = plain; i < row.size; i++)
        size += row.data[i] == '<' ? strlen(ESCAPED_BRACKET) - 1 : 0;
    if (!is_whole || size > page->room)
        return false;
    page->room -= size;
    fwrite(row.data, 1, plain, page->out);
    for (size_t i = plain; i < row.size; i++) {
        if (row.data[i] == '<')
            fputs(ESCAPED_BRACKET, page->out);
        else
            putc_unlocked(row.data[i], page->out);
    }
    return true;
}

void page_take_text(struct page *page, struct buffer *text)
{
    bool is_whole;
    struct span printed = take_row(page, &is_whole);
    span_assign(text,
                (struct span){printed.data, printed.size < TEXT_LIMIT ? printed.size : TEXT_LIMIT});
    if (text->size < printed.size || !is_whole)
        buffer_puts(text, "\n[the rest is left out of this page]\n");
}

size_t page_text_size(struct span text)
{
    static const uint8_t extra[256] = {['<'] = 5, ['\t'] = 5, ['"'] = 1, ['\\'] = 1};
    size_t size = text.size + strlen("null");
    for (size_t i = 0; i < text.size; i++)
        size += extra[(unsigned char)text.data[i]];
    return size;
}

bool page_text_is_plain(struct span text)
{
    lanes found = {0};
    if (text.size < sizeof found)
        return false;
    for (size_t at = 0; at < text.size; at += sizeof found) {
        lanes some = lanes_at(text, at);
        found |= (lanes)((some == '<') | (some == '\t') | (some == '"') | (some == '\\'));
    }
    return !lanes_any(found);
}
