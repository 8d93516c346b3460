import android.os.Build;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Reads the output of `harness allowlist CASE --format json`. */
public final class AllowList {
    /**
     * Returns "allow", "deny" or "unknown". Use the GPU only on "allow".
     *
     * @param api "gles", "opencl" or "vulkan"
     * @param gpu GL_RENDERER, CL_DEVICE_NAME or deviceName
     * @param driver GL_VERSION, CL_DRIVER_VERSION, or driverVersion as an unsigned decimal
     * @param ram ActivityManager.MemoryInfo.totalMem
     */
    public static String verdict(String json, String api, String gpu, String driver, long ram)
            throws JSONException {
        String[][] phone = {
            {"manufacturer", Build.MANUFACTURER},
            {"model", Build.MODEL},
            {"device", Build.DEVICE},
            {"android", Build.VERSION.RELEASE},
            {"sdk", String.valueOf(Build.VERSION.SDK_INT)},
            {"api", api},
            {"gpu_string", gpu},
            {"driver_string", driver},
        };
        JSONObject list = new JSONObject(json);
        JSONArray rules = list.getJSONArray("rules");
        String verdict = list.getString("default");
        for (int i = 0; i < rules.length(); i++) {
            JSONObject rule = rules.getJSONObject(i);
            JSONObject match = rule.getJSONObject("match");
            if (!match.has("model") || !matches(match, phone)) continue;
            if (rule.getString("verdict").equals("deny")) return "deny";

            // One model is sold with several sizes of RAM, and each varies a little between boots.
            long tested = rule.getJSONObject("evidence").optLong("least_ram_bytes", 0);
            boolean proven = match.has("driver_string") && ram >= tested * 0.95;
            if (proven && rule.getString("verdict").equals("allow")) verdict = "allow";
        }
        return verdict;
    }

    private static boolean matches(JSONObject match, String[][] phone) {
        for (String[] fact : phone) {
            Object wanted = match.opt(fact[0]);
            if (wanted != null && !wanted.toString().equals(fact[1].trim())) return false;
        }
        return true;
    }
}
