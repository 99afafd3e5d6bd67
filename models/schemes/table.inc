// The built-in schemes, in the order they are listed. Each line names a function of a file in this folder.
DEEPNET_SCHEME(postnorm_scheme)
DEEPNET_SCHEME(prenorm_scheme)
DEEPNET_SCHEME(deepnorm_scheme)
