// A host in C. It links no libm of its own, so the package has to name what the archive needs.
#include "use_logitkit.h"

int main(void) {
    char version[40];
    sprintf(version, "%d.%d.%d", LGK_VERSION_MAJOR, LGK_VERSION_MINOR, LGK_VERSION_PATCH);
    EXPECT(strcmp(lgk_version(), version) == 0);
    use_logitkit();
    return 0;
}
