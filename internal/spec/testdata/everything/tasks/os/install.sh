echo os
