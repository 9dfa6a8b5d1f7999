#include "fifo_text.h"

#include "recorder/ledger/suspects.h"
#include "recorder/output/launch_notes.h"

static void find_author(struct fifo_text *fifo, struct sink *sink)
{
    struct author author = suspects_fifo_author(sink->ledger);
    fifo->knows_author = true;
    fifo->launch = author.kernel && author.count == 1
                       ? submission_launch(author.submission, author.index)
                       : NULL;
    fifo->is_wanted =
        (!author.kernel || author.kernel->name->is_wanted) && launch_is_wanted(fifo->launch);
    author_format_id(&author, &fifo->author);
    if (fifo->is_wanted)
        note_launch(sink->output, fifo->launch);
}

static void end_line(struct fifo_text *fifo, struct sink *sink, bool ended_by_newline)
{
    render_line(&fifo->prefix, NULL, fifo->line.size ? fifo->line.data : "", fifo->line.size,
                ended_by_newline, false, output_texts(sink->output));
    output_texts(sink->output)->fifo_lines++;
    ledger_count(sink->ledger, COUNTER_FIFO_LINES);
    stop_at_watch_line(&sink->joiner->stop, fifo->knows_author ? fifo->launch : NULL,
                       span_of_buffer(&fifo->line));
    buffer_clear(&fifo->line);
}

static bool add_piece(struct fifo_text *fifo, struct sink *sink, struct span piece, bool ends_line)
{
    if (fifo->author.failed)
        return false;
    if (!fifo->line.size) {
        fifo->line_began = output_time(sink->output, clock_now());
        log_prefix_set(&fifo->prefix, &(struct log_tag){fifo->line_began,
                                                        buffer_string(&fifo->author), NULL, NULL});
    }
    span_append(&fifo->line, piece);
    if (fifo->line.failed)
        return false;
    if (ends_line || fifo->line.size >= LOG_TEXT_LIMIT)
        end_line(fifo, sink, ends_line);
    return true;
}

bool fifo_text_add(struct fifo_text *fifo, struct sink *sink, const char *text, size_t size)
{
    if (!fifo->knows_author && !fifo->line.size)
        find_author(fifo, sink);
    struct texts *out = output_texts(sink->output);
    if (fifo->is_wanted && out->echo_mode == ECHO_PLAIN)
        buffer_append(&out->echo, text, size);
    for (struct span rest = {text, size}, piece; span_take_line(&rest, &piece);) {
        bool ends_line = piece.data + piece.size < text + size;
        if (!fifo->is_wanted)
            ledger_count_filtered(sink->ledger, ends_line);
        else if (!add_piece(fifo, sink, piece, ends_line))
            return false;
    }
    return true;
}

void fifo_text_flush(struct fifo_text *fifo, struct sink *sink, uint64_t microseconds)
{
    if (fifo->line.size && !fifo->line.failed && fifo->line_began < microseconds)
        end_line(fifo, sink, false);
}
