// Fuzzes the layer descriptor parser.
#include "spec/layer_text.h"
#include "tests/fuzz/fuzz.h"

void convc::fuzz_input(std::string_view input) {
    const Layer layer = parse_layer(input);
    check_invariant("a layer round-trips through its descriptor",
                    [&] { return parse_layer(to_string(layer)) == layer; });
    const Layer canonical = canonicalize_layer(layer);
    check_invariant("a canonical layer round-trips through its descriptor",
                    [&] { return canonicalize_layer(parse_layer(to_string(canonical))) == canonical; });
    validate(bind_dynamic_dims(layer));
}
