#include "stop_at.h"

bool stop_at_open(struct stop_at *stop, const char *regex, struct ledger *ledger,
                  struct output *output)
{
    *stop = (struct stop_at){*regex != '\0', {.source = regex}, .ledger = ledger, .output = output};
    return !stop->is_watching || (!pattern_compile(&stop->pattern) && !stop->pattern.failed);
}

void stop_at_watch_line(struct stop_at *stop, struct launch *launch, struct span text)
{
    if (!stop->is_watching || !pattern_matches(&stop->pattern, text))
        return;
    stop->is_watching = false;
    ledger_stop_after(stop->ledger, launch);
    output_note(stop->output, NOTE_STOPPED, FIELDS(field_text(KEY_ID, launch_id(launch))));
}

void stop_at_watch_calls(struct stop_at *stop, struct launch *launch, const struct calls *calls,
                         const uint64_t *payload)
{
    struct texts unused = {.echo_mode = ECHO_OFF};
    uint32_t count = (uint32_t)__builtin_popcount(calls->lanes);
    for (uint32_t rank = 0; stop->is_watching && rank < count; rank++) {
        struct span text, line;
        text.data = render_call(&stop->renderer, calls, payload, rank, &unused, &text.size);
        while (span_take_line(&text, &line))
            stop_at_watch_line(stop, launch, line);
    }
}
