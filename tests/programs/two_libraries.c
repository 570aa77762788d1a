/* Links the libraries grey and colour, and prints their outputs for inputs and weights of 0, 1, 2, ... */
#include <stdio.h>

#include "colour.h"
#include "grey.h"

int main(void) {
    static char grey_packed[GREY_PACKED_BYTES], colour_packed[COLOUR_PACKED_BYTES];
    static char workspace[GREY_MAX_WORKSPACE_BYTES + COLOUR_MAX_WORKSPACE_BYTES];
    float ramp[75], grey_output[GREY_OUTPUT_HEIGHT * GREY_OUTPUT_WIDTH], colour_output[4];
    for (int i = 0; i < 75; ++i) ramp[i] = (float)i;

    convc_pool *pool = convc_pool_create(2);
    int status = grey_pack(ramp, NULL, grey_packed);
    if (status == CONVC_OK) status = colour_pack(ramp, NULL, colour_packed);
    if (status == CONVC_OK) status = grey_run(ramp, grey_packed, grey_output, workspace, NULL);
    if (status == CONVC_OK) status = colour_run(ramp, colour_packed, colour_output, workspace, 5, pool);
    convc_pool_destroy(pool);
    if (status != CONVC_OK) {
        puts(convc_status_text(status));
        return grey_level() != NULL && colour_level() != NULL;
    }
    printf("%s: %.0f; %.0f %.0f %.0f %.0f\n", colour_level(), grey_output[0], colour_output[0], colour_output[1],
           colour_output[2], colour_output[3]);
    printf("heights: %d %d\n", colour_output_height(5), colour_output_height(2));
    puts(convc_status_text(colour_run(ramp, grey_packed, colour_output, workspace, 5, NULL)));
    return colour_workspace_bytes(5) != COLOUR_WORKSPACE_BYTES;
}
