// The message for each status code.
#include "runtime/convc.h"
#include "runtime/linkage.h"

CONVC_WEAK_EXPORT const char *convc_status_text(int status) {
    switch (status) {
    case CONVC_OK: return "success";
    case CONVC_NULL_POINTER: return "a required pointer argument is null";
    case CONVC_BAD_SIZE: return "a size or a pitch is too small or too large for the layer";
    case CONVC_BAD_PACKED:
        return "the packed buffer is uninitialised, was moved, or belongs to another layer or instruction set";
    case CONVC_BAD_WEIGHTS:
        return "a weight, a bias or a scale is not finite, or with weight_type=i8 a bias could overflow the 32-bit sum";
    case CONVC_UNSUPPORTED_CPU:
        return "this CPU supports none of the instruction sets that the library was generated for";
    case CONVC_OVERLAP: return "the output, the workspace or the packed buffer overlaps another buffer";
    default: return "not a convc status";
    }
}
