import type { ReactNode } from "react";
import type { Query } from "../api/useQuery";

export function Loading({ children = "Loading…" }: { children?: ReactNode }) {
  return (
    <div className="state" role="status">
      <div className="spinner" />
      <p>{children}</p>
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="state">
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  return (
    <div className="state failed" role="alert">
      <strong>That did not work</strong>
      <p>{error.message}</p>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

/** Shows a query's data once it has come, and otherwise why it has not. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  if (query.error) return <Failure error={query.error} retry={query.reload} />;
  return query.data === undefined ? <Loading /> : children(query.data);
}
