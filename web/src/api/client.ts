/** The typed client: `await unwrap(api.GET("/api/...", { params, signal }))`. */
import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

export const api = createClient<paths>({ baseUrl: "." });

export class ApiError extends Error {
  /** `status` is 0 when the server did not answer. */
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Fires "refused" when the server asks for its token. */
export const access = new EventTarget();

/** The data of a call, or an ApiError with the server's own words. */
export async function unwrap<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError("The server does not answer.", 0);
  });
  if (response.status === 401) access.dispatchEvent(new Event("refused"));
  if (response.ok) return data as T;
  const detail = (error as Schemas["Problem"] | undefined)?.detail;
  throw new ApiError(
    detail ?? `The server answered ${response.status} ${response.statusText}`,
    response.status,
  );
}
