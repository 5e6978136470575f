import { type DependencyList, useCallback, useEffect, useState } from "react";

export interface Query<T> {
  /** The last answer. It stays while a newer one loads, so that nothing flickers. */
  data: T | undefined;
  error: Error | undefined;
  /** Whether the answer to the current inputs is still to come. */
  loading: boolean;
  reload: () => void;
}

const REST_MS = 120;

/** Waits before loading, so that a dragged slider or a held key asks only once it rests. */
export const rested =
  <T>(load: (signal: AbortSignal) => Promise<T>) =>
  async (signal: AbortSignal): Promise<T> => {
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    return load(signal);
  };

/** Loads when `inputs` change and, if asked, again `everyMs` after each answer while the page is in sight. */
export function useQuery<T>(
  load: ((signal: AbortSignal) => Promise<T>) | null,
  inputs: DependencyList,
  everyMs?: number,
): Query<T> {
  const [state, setState] = useState<{ data?: T; error?: Error; loading: boolean }>({ loading: !!load });
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (!load) return setState({ loading: false });
    const stop = new AbortController();
    let timer: number | undefined;
    const run = async (first = false) => {
      if (first || !document.hidden) {
        const outcome = await load(stop.signal).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error }),
        );
        if (stop.signal.aborted) return;
        setState((before) => ({ ...before, ...outcome, loading: false }));
      }
      if (everyMs) timer = window.setTimeout(run, everyMs);
    };
    setState(({ data }) => ({ data, loading: true }));
    void run(true);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [...inputs, !load, attempt, everyMs]);

  const reload = useCallback(() => setAttempt((count) => count + 1), []);
  return { data: state.data, error: state.error, loading: state.loading, reload };
}
