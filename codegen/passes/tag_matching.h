// A pass that was asked for must find its target. Otherwise a change to a schedule would silently turn it off.
#pragma once

#include <stdexcept>
#include <string>

namespace convc {

inline void require_tag_match(int match_count, const std::string &pass_name, const std::string &tag) {
    if (match_count == 0) throw std::logic_error(pass_name + " found nothing that matches the tag '" + tag + "'");
}

}  // namespace convc
