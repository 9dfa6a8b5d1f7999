#include "intake.h"

void intake_begin(struct intake *intake)
{
    intake->unread = pipe_used(intake->pipe);
}

static bool take_packet(struct intake *intake, struct packet *packet)
{
    if (intake->unread < sizeof *packet || intake->body.failed)
        return false;
    pipe_take(intake->pipe, packet, sizeof *packet);
    intake->unread -= sizeof *packet;
    size_t size = packet->size < intake->unread ? packet->size : intake->unread;
    intake->unread -= size;
    if (packet->is_first && intake->body.capacity > PACKET_LIMIT)
        buffer_free(&intake->body);
    if (packet->is_first)
        buffer_clear(&intake->body);
    char *end = buffer_reserve(&intake->body, size + 1);
    if (!end)
        return false;
    pipe_take(intake->pipe, end, size);
    end[size] = '\0';
    intake->body.size += size;
    return true;
}

bool intake_next(struct intake *intake, struct event *event)
{
    struct packet packet = {0};
    while (!packet.is_last)
        if (!take_packet(intake, &packet))
            return false;
    *event = (struct event){
        packet.type,       packet.number,     packet.number != intake->last_number + 1,
        intake->body.data, intake->body.data, intake->body.size};
    intake->last_number = packet.number;
    return true;
}
