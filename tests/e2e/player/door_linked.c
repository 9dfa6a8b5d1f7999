/* Reaches the driver by linked symbols. */
#include "player.h"

void open_door(const char *door)
{
#define LINK(name, parameters) cu.name = name;
    STANDIN_CALLS(LINK)
}
