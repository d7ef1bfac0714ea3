// One POST for each job, on kept-alive connections, without pipelining.
import { Pool } from "undici";

// Returns post(id, payload), which resolves only after a 2xx.
export function poster(url, connections) {
  const { origin, pathname } = new URL(url);
  const pool = new Pool(origin, { connections, pipelining: 1 });
  return (id, payload) =>
    new Promise((resolve, reject) => {
      const headers = ["content-type", "application/json", "webhook-id", id];
      let status = 0;
      pool.dispatch(
        { path: pathname, method: "POST", headers, body: JSON.stringify(payload) },
        {
          onRequestStart() {},
          onResponseStart(_controller, code) {
            status = code;
          },
          onResponseData() {},
          onResponseEnd() {
            if (status >= 200 && status < 300) resolve();
            else reject(new Error(`status ${status}`));
          },
          onResponseError(_controller, error) {
            reject(error);
          },
        },
      );
    });
}
