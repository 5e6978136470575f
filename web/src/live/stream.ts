/** The stream of one source's live picture. It notices silence, and connects again by itself. */
import { api, type Schemas, unwrap } from "../api/client";

export type Picture = Schemas["LivePicture"];

export interface Live {
  /** The newest picture, which stays when the server is lost. */
  picture: Picture | null;
  /** When it came, by `Date.now()`. */
  receivedAt: number;
  lost: boolean;
}

const PATIENCE_MS = 8000;
const RETRY_MS = 2000;
const HIDDEN_POLL_MS = 20_000;

export class PictureStream {
  private live: Live = { picture: null, receivedAt: 0, lost: false };
  private readonly listeners = new Set<() => void>();
  private connection?: { close(): void };
  private timer?: number;

  /** `onLost` is called on each failure, since a stream does not say why it failed. */
  constructor(
    private readonly source: string,
    private readonly onLost: () => void,
  ) {}

  current = (): Live => this.live;

  subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  /** Returns the function that stops it. */
  start(): () => void {
    document.addEventListener("visibilitychange", this.connect);
    this.connect();
    return () => {
      document.removeEventListener("visibilitychange", this.connect);
      this.disconnect();
    };
  }

  private connect = (): void => {
    this.disconnect();
    this.after(PATIENCE_MS, this.fail);
    if (document.hidden) return this.poll();
    const events = new EventSource(`api/stream?${new URLSearchParams({ source: this.source })}`);
    events.onmessage = (event) => {
      this.receive(JSON.parse(event.data));
      this.after(PATIENCE_MS, this.fail);
    };
    events.onerror = this.fail;
    this.connection = events;
  };

  /** A hidden tab needs only the alert count, and browsers allow six connections to a server. */
  private poll(): void {
    const stop = new AbortController();
    this.connection = { close: () => stop.abort() };
    unwrap(api.GET("/api/picture", { params: { query: { source: this.source } }, signal: stop.signal })).then(
      (picture) => {
        this.receive(picture);
        this.after(HIDDEN_POLL_MS, this.connect);
      },
      () => stop.signal.aborted || this.fail(),
    );
  }

  private fail = (): void => {
    this.disconnect();
    this.publish({ ...this.live, lost: true });
    this.onLost();
    this.after(RETRY_MS, this.connect);
  };

  private disconnect(): void {
    clearTimeout(this.timer);
    this.connection?.close();
  }

  private after(delay: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(action, delay);
  }

  private receive(picture: Picture): void {
    this.publish({ picture, receivedAt: Date.now(), lost: false });
  }

  private publish(live: Live): void {
    this.live = live;
    for (const listener of this.listeners) listener();
  }
}
