// Requests from the editor's front end to Python, and the state of the connection.

const REPLY_TIMEOUT_MS = 3000;

/** Sends requests, which the kernel answers in order. `onStatus` is called with "ready", "waiting" or "disconnected". */
class KernelClient {
  #pendingById = new Map();
  #clientId = Math.random(); // Replies are broadcast to every view of the widget.
  #requestCount = 0;
  #isDisconnected = false;
  #timer;

  constructor(model, onStatus) {
    Object.assign(this, { model, onStatus });
    model.on("msg:custom", (reply) => this.#handleReply(reply));
    // The widget manager triggers these when the kernel restarts, or closes the widget. Other failures time out.
    for (const eventName of ["comm_live_update", "comm:close"]) model.on(eventName, () => this.#disconnect());
  }

  get isIdle() {
    return !this.#pendingById.size;
  }

  /** Return whether a request with these arguments awaits its reply. */
  isPending(method, kwargs) {
    return this.#pendingById.values().some(({ key }) => key === JSON.stringify([method, kwargs]));
  }

  /** Return a promise of the reply, which has either a `result` or an `error` message. */
  sendRequest(method, kwargs = {}) {
    const id = `${this.#clientId}-${this.#requestCount++}`;
    const wasIdle = this.isIdle;
    const { promise, resolve } = Promise.withResolvers();
    this.#pendingById.set(id, { key: JSON.stringify([method, kwargs]), resolve });
    if (wasIdle) this.#restartTimer();
    try {
      this.model.send({ id, method, kwargs, pageLoadTime: performance.timeOrigin });
    } catch {
      this.#disconnect();
    }
    return promise;
  }

  #handleReply(reply) {
    for (const [id, { resolve }] of this.#pendingById) {
      if (!this.#pendingById.has(reply.id)) break;
      this.#pendingById.delete(id);
      resolve(id === reply.id ? reply : { error: "The connection was interrupted before the kernel replied." }); // An earlier request.
    }
    this.#isDisconnected = false;
    this.onStatus("ready");
    this.#restartTimer();
  }

  #restartTimer() {
    clearTimeout(this.#timer);
    if (!this.isIdle && !this.#isDisconnected) this.#timer = setTimeout(() => this.onStatus("waiting"), REPLY_TIMEOUT_MS);
  }

  #disconnect() {
    this.#isDisconnected = true;
    clearTimeout(this.#timer);
    this.onStatus("disconnected");
  }
}
