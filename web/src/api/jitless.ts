// The AG-UI client validates with zod, which tries eval unless it is told not
// to before the first schema is made. The Content-Security-Policy forbids eval.
import { config } from "zod/v4/core";

config({ jitless: true });
